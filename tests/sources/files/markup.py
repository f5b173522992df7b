"""Spreadsheets in markup, in the manner of the programs that write them."""

import quopri

ALV = """MIME-Version: 1.0
X-Document-Type: Worksheet
Content-Type: multipart/related; boundary="----=_NextPart_01C5"

------=_NextPart_01C5
Content-Location: file:///C:/Mappe1.htm
Content-Transfer-Encoding: text/html
Content-Type: text/html; charset="utf-8"

<html xmlns:x="urn:schemas-microsoft-com:office:excel"><head><style><!--
.d {mso-number-format:"Short Date";} td.n, .m {color:red; mso-number-format:"\\#\\,\\#\\#0\\.00";}
--></style></head><body><table x:str>
<tr><td>id</td><td>name</td><td>amount</td><td>day</td></tr>
<tr><td x:str="0001">0001</td><td x:str>Größe=3D &amp; Co</td><td class=n x:num="  1234.5">1.234,50</td>
<td class=d x:num="45323">01.02.2024</td></tr>
<tr><td x:str="'0002">0002</td><td>&nbsp;</td><td class="m" x:num="7.25-">7,25-</td><td class=d></td></tr>
</table></body></html>
------=_NextPart_01C5--
""".replace("\n", "\r\n").encode()

XML = """<?xml version="1.0" encoding="utf-16"?><?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Styles>
<Style ss:ID="c"><NumberFormat ss:Format="0000"/></Style><Style ss:ID="bold" ss:Parent="c"/>
<Style ss:ID="n"><NumberFormat ss:Format="Standard"/></Style></Styles>
<Worksheet ss:Name="Jan"><Table><Column ss:Index="2" ss:StyleID="bold"/>
<Row ss:Index="3"><Cell ss:Index="2"><Data ss:Type="String">id</Data></Cell>
<Cell><Data ss:Type="String">name</Data></Cell><Cell><Data ss:Type="String">amount</Data></Cell>
<Cell><Data ss:Type="String">day</Data></Cell></Row>
<Row><Cell ss:MergeAcross="0"/><Cell><Data ss:Type="Number">1</Data></Cell>
<Cell><ss:Data ss:Type="String"><B>Größe</B>=3D &amp; Co</ss:Data>
<Comment><ss:Data>Note</ss:Data></Comment></Cell>
<Cell ss:StyleID="n" ss:Formula="=1"><Data ss:Type="Number">1234.5004</Data></Cell>
<Cell><Data ss:Type="DateTime">2024-02-01T00:00:00.000</Data></Cell></Row><Row ss:Span="1"/>
<Row><Cell ss:Index="2"><Data ss:Type="Number">2</Data></Cell>
<Cell ss:Index="4"><Data ss:Type="Number">-7.25</Data></Cell></Row>
</Table></Worksheet></Workbook>""".encode()

LIBREOFFICE = """<!DOCTYPE html><html><head><meta name="generator" content="LibreOffice 7"/></head><body>
<table><colgroup span="4"></colgroup><tr><td>id</td><td>name</td><td>amount</td><td>day</td></tr>
<tr><td sdval="1" sdnum="1031;0;0000">0001</td>
<td><a class="comment-indicator"></a><comment>Note</comment><font>Größe=3D &amp; Co</font></td>
<td sdval="1234,5004" sdnum="1031;0;#.##0,00 [$€-407]">1.234,50 €</td>
<td sdval="45323" sdnum="1031;0;T. MMM JJ">1. Feb 24</td></tr>
<tr><td sdnum="1031;0;@">0002</td><td><br></td><td sdval="-7.25" sdnum="1031;">-7,25</td><td><br></td></tr>
</table></body></html>""".encode()

BANK = """<META http-equiv=Content-Type content="text/html; charset=iso-8859-1">
<script>a="<table><td>1"</script>
<TABLE><TR><TD><TABLE><TR><TD>Konto<TD>4711</TABLE><TR><TD>
<TABLE title='a > b'><THEAD><TR><TH>id<TH><B>name<TH>amount<TH>day<TBODY><!-- <TR><TD>9 -->
<TR><TD>0001<TD><FONT>Größe=3D
   & Co<TD><SPAN style="display: none">9<span>9</span>9</SPAN>1.234,50<TD>01.02.2024
<TR><TD>0002<TD><TD><TABLE><TR><TD>-7,25<TD></TABLE><TD>&#160;</TABLE></TABLE>""".encode("cp1252")


def sap_list(pages, cell_for_each_column):
    """Each page is lines of (column, text)."""

    def line(number, pieces):
        pad = [f"<nobr id=l{number:04}{at:03}>{text.replace(' ', '&nbsp;')}</nobr>" for at, text in pieces]
        between = "</font></td><td><font>" if cell_for_each_column else ""
        return f"<tr><td><font size=2>{between.join(pad)}</td></tr>"

    tables = (
        f"<nobr>Line items, ledger {'AB'[page % 2]}</nobr><br><table class=list><colgroup><tbody>"
        + "<tbody>".join(line(number, pieces) for number, pieces in enumerate(lines))
        + "</table>"
        for page, lines in enumerate(pages)
    )
    return f"<html><!script!><body><blockquote>{''.join(tables)}</blockquote></body></html>".encode()


def single_file_page(sheets, encode=quopri.encodestring, encoding="quoted-printable"):
    """As Excel saves a workbook. `sheets` are the pages' contents by name."""
    listed = "".join(
        f'<x:ExcelWorksheet>\n <x:Name>{name}</x:Name>\n <x:WorksheetSource HRef="b_files/s{n}.htm"/>'
        for n, name in enumerate(sheets)
    )
    frame = f'<html><meta content="Excel.Sheet"><!--[if gte mso 9]><xml>{listed}</xml><![endif]--></html>'
    parts = {
        "b.htm": frame,
        "b_files/tabs.htm": "<table><tr><td>id<td>name<td>amount<td>day</table>",
        **{
            f"b_files/s{n}.htm": f"<html><body>{page}</body></html>" for n, page in enumerate(sheets.values())
        },
        "b_files/style.css": '.xl65\n\t{mso-number-format:"\\0022CC\\0022000";}',
    }
    content = (
        b'MIME-Version: 1.0\nContent-Type: multipart/related;\n\tboundary="=_B"\n\nThis is a web page.\n'
    )
    for name, part in parts.items():
        kind = "css" if name.endswith("css") else "html"
        header = f"Content-Location: file:///C:/{name}\nContent-Transfer-Encoding: {encoding}\n"
        header += f'Content-Type: text/{kind}; charset="windows-1250"\n'
        content += f"\n--=_B\n{header}\n".encode() + encode(part.encode("cp1250"))
    return content + b"\n--=_B--\n"
