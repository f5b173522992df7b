"""The role that each route needs. A route that is not listed is closed to everyone.

Whether a change holds code is not a matter of its route: etlapp.modeling.code_rights decides that.
"""

from typing import NamedTuple

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import ResolverMatch

from etlapp.access.roles import MissingRoleError, Role, roles_of, with_included

Needed = tuple[Role, ...]  # Any one of them is enough.

NO_ROLE: Needed = ()
VIEWER, OPERATOR, MODELLER, DEVELOPER, ADMINISTRATOR = ((role,) for role in Role)
READING_METHODS = ("GET", "HEAD", "OPTIONS")
# A route that takes any kind of object needs a developer where it needs a modeller for the others.
DEVELOPERS_KINDS = ("connections", "libraries")


class Right(NamedTuple):
    to_read: Needed
    to_post: Needed


_ROUTES = {
    Right(NO_ROLE, NO_ROLE): {
        "": """healthz login logout password""",
        "api": """api-root description unknown""",
    },
    Right(VIEWER, VIEWER): {
        "": """home""",
        "api": """reference""",
        "workbench": """changes chain_preview connections conversions export flow_files infoobjects
            infosources meanings search sources transformation transformations lineage""",
        "routines": """libraries""",
        "monitor": """alerts catalogue chain chains days destination destinations forecast loads
            message messages package pointer request requests run schedule_preview
            stack_history staged store store_changes store_definition store_requests stores
            timeline""",
        "access": """revoke_token tokens""",
        "admin": """space""",
    },
    Right(VIEWER, OPERATOR): {
        "api": """cancel_request cancel_run decide_request list_chains list_loads list_messages
            list_requests list_runs restart_request resume_run start_chain start_load
            start_load_on_file watch_request watch_run correct_errors discard_errors
            list_errors repost_errors""",
        "monitor": """load stack stack_entry""",
    },
    Right(OPERATOR, OPERATOR): {
        "monitor": """activate_store cancel_request cancel_run decide_request delete_request
            init_without_data instruction pause_schedule repeat_delta repost reset_pointer
            restart_request resume_run resume_schedule row start_chain verify""",
        "admin": """keep_house""",
    },
    Right(VIEWER, OPERATOR + MODELLER): {
        "api": """preview_remedy remedy_request""",
        "workbench": """check_source""",
        "monitor": """task""",
    },
    Right(OPERATOR + MODELLER, OPERATOR + MODELLER): {
        "monitor": """remedy_request schedule""",
    },
    Right(VIEWER, MODELLER): {
        "workbench": """conversion edit_chain edit_destination edit_load edit_store history infoobject
            infosource meaning rule source""",
    },
    Right(MODELLER, MODELLER): {
        "workbench": """activate check discard groups import new_chains new_conversions new_destinations
            new_infoobjects new_infosources new_loads new_meanings new_sources new_stores
            new_transformations proposals replaced copy_object delete_object new_flow
            rename_object review_flow rule_sample sample simulate simulate_load
            table_choices upload_source_file""",
    },
    Right(VIEWER, DEVELOPER): {
        "workbench": """connection""",
        "routines": """routine library""",
        "monitor": """triggers""",
    },
    Right(DEVELOPER, DEVELOPER): {
        "routines": """create_expert new_libraries delete_routine run_on_sample""",
        "workbench": """new_connections""",
    },
    Right(VIEWER, ADMINISTRATOR): {
        "admin": """housekeeping""",
    },
    Right(ADMINISTRATOR, ADMINISTRATOR): {
        "access": """audit new_user reset_password set_active unlock user users all_tokens
            revoke_any_token""",
        "monitor": """channel delete_channel new_channel test_channel""",
        "admin": """system""",
    },
}
RIGHTS = {
    f"{namespace}:{name}".lstrip(":"): right
    for right, namespaces in _ROUTES.items()
    for namespace, names in namespaces.items()
    for name in names.split()
}


def needed_for(route: ResolverMatch, method: str) -> Needed | None:
    if (right := RIGHTS.get(route.view_name)) is None:
        return None
    needed = right.to_read if method in READING_METHODS else right.to_post
    return DEVELOPER if needed == MODELLER and route.kwargs.get("kind") in DEVELOPERS_KINDS else needed


def enforce(request: HttpRequest) -> None:
    route = request.resolver_match
    needed = needed_for(route, request.method or "") if route else None
    if needed is None:
        raise PermissionDenied("No role opens this address: it is missing from Loadlight's table of rights.")
    if needed and with_included(held := roles_of(request.user)).isdisjoint(needed):
        raise MissingRoleError(needed, held)
