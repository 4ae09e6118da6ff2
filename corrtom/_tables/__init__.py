"""The error table, and every way of making one."""
