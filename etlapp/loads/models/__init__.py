from etlapp.loads.models.errands import Errand
from etlapp.loads.models.jobs import Job, Worker
from etlapp.loads.models.messages import LoadMessage, MessageCount, Phase
from etlapp.loads.models.packages import DataPackage
from etlapp.loads.models.pointers import PointerMove
from etlapp.loads.models.requests import Decision, Light, LoadRequest, Plan, State
from etlapp.loads.models.retention import Retention
from etlapp.loads.models.stack import StackChange, StackEntry
from etlapp.loads.models.stores import StoreVersion

__all__ = [
    "DataPackage",
    "Decision",
    "Errand",
    "Job",
    "Light",
    "LoadMessage",
    "LoadRequest",
    "MessageCount",
    "Phase",
    "Plan",
    "PointerMove",
    "Retention",
    "StackChange",
    "StackEntry",
    "State",
    "StoreVersion",
    "Worker",
]
