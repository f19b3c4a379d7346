from tfscan.cli.signals import stop_on_signals


def main() -> None:
    stop_on_signals()  # before the imports, so that Ctrl-C during them prints no traceback
    from tfscan.cli.main import run

    run()


if __name__ == "__main__":
    main()
