from monitor.models.instructions import Instruction
from monitor.models.tokens import Token

__all__ = ["Instruction", "Token"]
