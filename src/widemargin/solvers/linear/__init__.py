"""Solvers that work on w itself, in time and memory that grow in step with the rows.

the problem     problem, crammer_singer
the choice      solve, start, budget
Newton          newton, with sweep, steps, smoothing and line_search; crammer_singer_newton
                has another sweep and step, and small takes the steps with no Python
descent         coordinate (L2), l1, and the block descent in crammer_singer
pivoting        active_set
arithmetic      design, rows, on_card, cholesky
"""
