// Shows tables as Grafana would, with its own transformations, overrides and links.
// Usage: node tables.cjs FOLDER_WITH_NODE_MODULES < [{panel, answers}] > [[frame]]
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");

const load = createRequire(`${process.argv[2]}/`);
// Loaded first, because it expects a whole browser once it sees a window.
load("react-use");
globalThis.window = { location: {}, addEventListener() {} };
globalThis.document = { documentElement: { style: {} }, createElement: () => ({ style: {} }) };
globalThis.navigator ??= { languages: ["en"] };
const grafana = load("@grafana/data");
const { lastValueFrom } = load("rxjs");

// The application fills these registries. Version 13 takes a function for each transformation.
const lazy = parseInt(load("@grafana/data/package.json").version) >= 13;
const transformers = new Set(Object.values(grafana.standardTransformers));
grafana.standardTransformersRegistry.setInit(() =>
  [...transformers].map((t) => ({ id: t.id, name: t.name, transformation: lazy ? () => t : t })),
);
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ["unit", "links"].map((id) => ({ id, path: id, name: id, process: (v) => v, shouldApply: () => true })),
);
const theme = grafana.createTheme();

// The Prometheus data source's table format: see transformDFToTable in @grafana/prometheus.
// An empty result keeps Time and its value, unless it is the only one: then it has no field.
function toFrames(answers) {
  const several = Object.keys(answers).length > 1;
  return Object.entries(answers).map(([refId, series]) => {
    if (!several && !series.length) return { refId, fields: [], length: 0 };
    const field = (name, type, read) => ({ name, type, config: {}, values: series.map(read) });
    const labels = new Set(series.flatMap(({ metric }) => Object.keys(metric).sort()));
    const fields = [
      field("Time", "time", ({ value }) => value[0] * 1000),
      ...[...labels].map((name) => field(name, "string", ({ metric }) => metric[name] ?? "")),
      field(several ? `Value #${refId}` : "Value", "number", ({ value }) => Number(value[1])),
    ];
    return { refId, fields, length: series.length };
  });
}

// The application's __data macro, for which a field that does not exist is empty.
function replaceVariables(text, scope) {
  return text.replace(/\$\{__data\.fields\.(\w+):percentencode\}/g, (_, name) =>
    encodeURIComponent(grafana.getFieldDisplayValuesProxy(scope.__dataContext.value)[name] ?? ""),
  );
}

function describe(frame) {
  const name = (field) => grafana.getFieldDisplayName(field, frame);
  const cell = (field, row) =>
    field.type === "string"
      ? grafana.formattedValueToString(field.display(field.values[row]))
      : (field.values[row] ?? null);
  const rows = Array.from({ length: frame.length }, (_, row) => ({
    cells: frame.fields.map((field) => cell(field, row)),
    links: Object.fromEntries(
      frame.fields.flatMap((field) =>
        field.getLinks({ valueRowIndex: row }).map(({ href }) => [name(field), href]),
      ),
    ),
  }));
  return { columns: frame.fields.map(name), units: frame.fields.map((f) => f.config.unit), rows };
}

async function show({ panel: { transformations, fieldConfig }, answers }) {
  const data = await lastValueFrom(grafana.transformDataFrame(transformations, toFrames(answers)));
  const options = { data, fieldConfig, fieldConfigRegistry, replaceVariables, theme };
  return grafana.applyFieldOverrides(options).map(describe);
}

Promise.all(JSON.parse(readFileSync(0, "utf8")).map(show)).then((tables) =>
  process.stdout.write(JSON.stringify(tables)),
);
