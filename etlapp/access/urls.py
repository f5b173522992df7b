from django.urls import path

from etlapp.access.views import audit, tokens, users

app_name = "access"
urlpatterns = [
    path("audit/", audit.audit_log, name="audit"),
    path("users/", users.user_list, name="users"),
    path("users/new/", users.new_user, name="new_user"),
    path("users/<int:pk>/", users.user_page, name="user"),
    path("users/<int:pk>/password/", users.reset_password, name="reset_password"),
    path("users/<int:pk>/active/", users.set_active, name="set_active"),
    path("users/<int:pk>/unlock/", users.unlock, name="unlock"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:number>/revoke/", tokens.revoke, name="revoke_token"),
    path("users/tokens/", tokens.all_tokens, name="all_tokens"),
    path("users/tokens/<int:number>/revoke/", tokens.revoke_any, name="revoke_any_token"),
]
