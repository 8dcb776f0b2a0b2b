TUNNELLING_CLASS, UNASSIGNED_CLASS = "tunnelling", "unassigned"


TRACE_KINDS = ("molecular", "tunnelling", "unassigned")


def percent(share: float) -> float:
    return round(100 * float(share), 1)


def format_log_g(log_g0: float, digits: int = 1) -> str:
    return f"{log_g0:z.{digits}f}".replace("-", "−")


def three_figures(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")
