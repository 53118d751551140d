{{- /* Helm renders the files from z to a, so these messages come before another file's nil pointer. */}}
{{- include "throttlewatch.requireValues" . }}
{{- include "throttlewatch.validate" . }}
