"""`python -m experiments COMMAND`"""

from pkgutil import resolve_name

import typer

# Each is imported only when it runs, so that no other needs torch, and `--help` needs nothing.
COMMANDS = {
    "paper": ("suites.command:paper", "The next four suites, which are the dynamic paper's."),
    "window": ("suites.command:window", "A is fixed, and a window slides over B."),
    "outlier": ("suites.command:outlier", "The same, with one far point added to A."),
    "both": ("suites.command:both", "Both sets slide through one window."),
    "samples": ("suites.command:samples", "Error against the number of samples."),
    "tradeoff": ("suites.command:tradeoff", "Error against time."),
    "ann": ("suites.command:ann", "Each oracle with a large B."),
    "workloads": ("suites.command:workloads", "Churn, drift, bursts and other update patterns."),
    "scaling": ("suites.command:scaling", "Update and query time against n."),
    "summary": ("suites.digest:main", "The results of window, outlier and both, on one screen."),
    "bounds": ("bounds:main", "The theory's bounds beside what is measured."),
    "reconstruction": ("reconstruction.command:main", "GeoCD's tables, with controls."),
    "loss-study": ("reconstruction.loss_study:main", "Train from random weights with each loss."),
    "stranded": ("stranded:main", "Fit free points to close surfaces with each loss."),
    "sheet": ("sheet:main", "Geodesic and Euclidean distance on a folded sheet."),
}
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


def _new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _run(context: typer.Context) -> None:
    chosen = _new_app()
    chosen.command()(resolve_name(f"experiments.{COMMANDS[str(context.info_name)][0]}"))
    chosen(context.args, prog_name=context.command_path)


app = _new_app()
app.info.no_args_is_help = True
for name, (_, summary) in COMMANDS.items():
    app.command(name, help=summary, context_settings=_PASS_ON, add_help_option=False)(_run)

if __name__ == "__main__":
    app()
