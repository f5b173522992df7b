"""The list and the editor of libraries."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from etlapp.ui.editing import object_pages
from routines.library_form import LibraryForm


def library_list(request: HttpRequest) -> HttpResponse:
    return render(request, "ui/objects/list.html", object_pages.list_context("libraries", LibraryForm))


def library_page(request: HttpRequest, name: str | None = None) -> HttpResponse:
    return object_pages.edit(request, "libraries", name, LibraryForm, "routines/library.html")
