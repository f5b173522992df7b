"""An alert quotes data, which a chat service must show as it is: no mention, link or emphasis of its own."""

import re

# Apprise sends these plain text, and they read it as Markdown all the same.
_WITH_ESCAPES = {
    *("Discord", "Fluxer", "Guilded", "Notifiarr", "Stoat"),
    *("HumHub", "Mattermost", "Nextcloud Talk", "Ryver", "Stackfield"),
}
_WITHOUT_ESCAPES = {"Misskey", "Zulip"}  # They would show the backslashes.
_WITHOUT_MENTIONS = {"E-Mail", "Form", "JSON", "XML"}

_MENTION = re.compile(r"[@<](?=\S)")  # As in @everyone, <!channel> and <users/all>.
_BREAK = "\N{ZERO WIDTH SPACE}"


def as_plain_text(service: str, is_escaped: bool, title: str, text: str) -> tuple[str, str]:
    """`is_escaped` says that Apprise takes the service for one with markup, and so escapes that itself."""
    from apprise.conversion import text_to_markdown

    if service in _WITHOUT_MENTIONS:
        return title, text
    title, text = (_MENTION.sub(rf"\g<0>{_BREAK}", each) for each in (title, text))
    if service in _WITH_ESCAPES and not is_escaped:
        return text_to_markdown(title), text_to_markdown(text)
    if service in _WITHOUT_ESCAPES:
        return title, "```text\n" + text.replace("`", f"`{_BREAK}") + "\n```"
    return title, text
