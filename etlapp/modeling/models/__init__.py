from etlapp.modeling.models.definitions import CatalogLock, Definition, ReplacedDraft, Version
from etlapp.modeling.models.passwords import StoredPassword
from etlapp.modeling.models.transformations import RoutineDraft, RuleDraft, TransformationDraft

__all__ = [
    "CatalogLock",
    "Definition",
    "ReplacedDraft",
    "RoutineDraft",
    "RuleDraft",
    "StoredPassword",
    "TransformationDraft",
    "Version",
]
