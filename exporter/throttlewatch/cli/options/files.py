"""The options that say which of the user's files to read, and how to build them."""

import click

from throttlewatch.cli.options.common import combined

file_options = combined(
    click.option(
        "-f",
        "--filename",
        "files",
        multiple=True,
        type=click.Path(readable=False, allow_dash=True),
        help="A manifest, a folder, a kustomization, a chart, or - for standard input. Repeatable.",
    ),
    click.option(
        "--values",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False),
        help="A values file for the chart. Repeatable.",
    ),
    click.option(
        "--pull",
        is_flag=True,
        help="Let helm fetch the charts that the files name, into its cache.",
    ),
    click.option(
        "--environment", metavar="NAME", help="The helmfile's environment.  [default: all]"
    ),
    click.option(
        "--allow-remote",
        is_flag=True,
        help="Let kustomize fetch remote bases and files, and helmfile run commands.",
    ),
    click.option(
        "--kustomize-arg",
        metavar="ARG",
        multiple=True,
        help="Pass this to kustomize, such as --enable-helm. Repeatable.",
    ),
    click.option(
        "--helm-arg",
        metavar="ARG",
        multiple=True,
        help="Pass this to 'helm template', such as --set=replicas=3. Repeatable.",
    ),
)
