"""Django migrates only an app that has this module. Its tables are those of Instruction and Token."""
