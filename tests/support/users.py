from django.contrib.auth.models import Group, User


def user_with(name, *roles, password=None):
    user = User.objects.create_user(name, password=password, is_superuser="administrator" in roles)
    user.groups.set(Group.objects.get_or_create(name=role)[0] for role in roles if role != "administrator")
    return user
