from etlapp.loads.models.alerts import Alert, AlertEvent, Channel
from etlapp.loads.models.background_tasks import BackgroundTask
from etlapp.loads.models.chains import ChainRun, RunDecision, RunState, StepRun, StepState
from etlapp.loads.models.columns import KnownColumns
from etlapp.loads.models.contents import ReadContent
from etlapp.loads.models.contributions import Contributions
from etlapp.loads.models.instructions import Instruction
from etlapp.loads.models.jobs import Job, Worker
from etlapp.loads.models.messages import LoadFinding, LoadMessage, MessageCount, Phase
from etlapp.loads.models.outdated import KeptHistory, LoadStatus
from etlapp.loads.models.packages import DataPackage
from etlapp.loads.models.pointers import PointerMove
from etlapp.loads.models.requests import Decision, Light, LoadRequest, Plan, State
from etlapp.loads.models.retention import Retention
from etlapp.loads.models.rewrites import Rewrite
from etlapp.loads.models.schedules import MissedTimes, Timetable
from etlapp.loads.models.stack import EarlierReading, Restatement, StackChange, StackEntry
from etlapp.loads.models.stores import StoreVersion

__all__ = [
    "Alert",
    "AlertEvent",
    "BackgroundTask",
    "ChainRun",
    "Channel",
    "Contributions",
    "DataPackage",
    "Decision",
    "EarlierReading",
    "Instruction",
    "Job",
    "KeptHistory",
    "KnownColumns",
    "Light",
    "LoadFinding",
    "LoadMessage",
    "LoadRequest",
    "LoadStatus",
    "MessageCount",
    "MissedTimes",
    "Phase",
    "Plan",
    "PointerMove",
    "ReadContent",
    "Restatement",
    "Retention",
    "Rewrite",
    "RunDecision",
    "RunState",
    "StackChange",
    "StackEntry",
    "State",
    "StepRun",
    "StepState",
    "StoreVersion",
    "Timetable",
    "Worker",
]
