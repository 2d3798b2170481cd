"""The rows, their gradients and the kernel product, within thread and memory budgets."""
