"""The `partsight` command. Nothing is imported before Ctrl-C is taken care of."""

import sys


def __getattr__(name: str) -> object:
    if name != "app":
        raise AttributeError(f"module 'partsight.cli' has no attribute {name!r}")
    from partsight.cli.commands import app

    return app


def main() -> None:
    """Run the command, and turn its errors into messages and exit codes."""
    try:
        from partsight.cli.interrupts import quiet_interrupts

        with quiet_interrupts():
            _run()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _run() -> None:
    import logging

    from partsight.cli.commands import app
    from partsight.errors import PartsightError

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (PartsightError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: there is not enough memory.", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python's own exit code, 1, would read as "a part did not pass".
        logging.getLogger(__name__).exception("Partsight failed")
        sys.exit(2)
