"""Go templates with Sprig's functions, filled in by helm, which has both."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from throttlewatch.manifests.build import helm_template
from throttlewatch.manifests.source import BuildOptions, Source, values_in

_TEMPLATE = """\
{{- $all := list }}
{{- range $set := .Values.sets }}
{{- $own := list }}
{{- range $.Values.texts }}{{ $own = append $own (tpl . $set) }}{{ end }}
{{- $all = append $all $own }}
{{- end }}
texts: {{ toJson $all }}
"""


def rendered(
    texts: Sequence[str], sets: Sequence[Any], file: str, options: BuildOptions
) -> list[list[str]]:
    """The texts for each set of parameters. Raises SourceError about that file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "templates").mkdir()
        Path(folder, "templates", "texts.yaml").write_text(_TEMPLATE)
        Path(folder, "Chart.yaml").write_text("{apiVersion: v2, name: texts, version: 0.0.0}")
        Path(folder, "values.yaml").write_text(json.dumps({"texts": texts, "sets": sets}))
        output = helm_template(
            Source("chart", folder, file), options._replace(values=(), helm_arguments=())
        )
    return list(values_in(output, file)[0]["texts"])
