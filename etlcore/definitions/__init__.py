"""The objects of a flow file as frozen values. A version, a plan and an export all have this one form."""
