from etlapp.access.rights import ADMINISTRATOR, VIEWER, route
from etlapp.access.views import audit, tokens, users

app_name = "access"
urlpatterns = [
    route("audit/", audit.audit_log, ADMINISTRATOR, name="audit"),
    route("users/", users.user_list, ADMINISTRATOR, name="users"),
    route("users/new/", users.new_user, ADMINISTRATOR, name="new_user"),
    route("users/<int:pk>/", users.user_page, ADMINISTRATOR, name="user"),
    route("users/<int:pk>/password/", users.reset_password, ADMINISTRATOR, name="reset_password"),
    route("users/<int:pk>/active/", users.set_active, ADMINISTRATOR, name="set_active"),
    route("users/<int:pk>/unlock/", users.unlock, ADMINISTRATOR, name="unlock"),
    route("tokens/", tokens.token_list, VIEWER, name="tokens"),
    route("tokens/<int:number>/revoke/", tokens.revoke, VIEWER, name="revoke_token"),
    route("users/tokens/", tokens.all_tokens, ADMINISTRATOR, name="all_tokens"),
    route("users/tokens/<int:number>/revoke/", tokens.revoke_any, ADMINISTRATOR, name="revoke_any_token"),
]
