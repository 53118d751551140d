"""The pieces from which tests stack layers over one workload and its HPA."""

import yaml

from tests.gitops.deployed import at

REQUEST, LIMIT, TARGET = "request", "limit", "target"
KEYS = {REQUEST: "resources.requests.cpu", LIMIT: "resources.limits.cpu", TARGET: "scaling.cpu"}
SIZES = {REQUEST: "100m", LIMIT: "200m", TARGET: 70}
_TARGET = "/spec/metrics/0/resource/target/averageUtilization"
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: web:1
          resources:
            requests:
              cpu: %(request)s
            limits:
              cpu: %(limit)s
"""
HPA = """\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: %(target)s
"""


def manifests(folder, sizes=SIZES, kustomization=True):
    files = {f"{folder}/web.yaml": DEPLOYMENT % sizes, f"{folder}/hpa.yaml": HPA % sizes}
    own = {f"{folder}/kustomization.yaml": {"resources": ["web.yaml", "hpa.yaml"]}}
    return files | own if kustomization else files


def chart(folder, sizes=SIZES, version="1.0.0"):
    from_values = {name: f"{{{{ .Values.{key} }}}}" for name, key in KEYS.items()}
    return {
        f"{folder}/Chart.yaml": {"apiVersion": "v2", "name": "web", "version": version},
        f"{folder}/values.yaml": values(sizes),
        f"{folder}/templates/web.yaml": DEPLOYMENT % from_values,
        f"{folder}/templates/hpa.yaml": HPA % from_values,
    }


def values(sizes):
    tree = {}
    for name, value in sizes.items():
        *way, last = KEYS[name].split(".")
        holder = tree
        for step in way:
            holder = holder.setdefault(step, {})
        holder[last] = value
    return tree


def parameters(sizes):
    return [{"name": KEYS[name], "value": str(value)} for name, value in sizes.items()]


def patches(sizes, merge=False):
    """Inline ones, as a kustomization, Flux and Argo CD list them."""
    found, own = [], at(values(sizes), "resources")
    if own and merge:
        pod = {"spec": {"containers": [{"name": "app", "resources": own}]}}
        head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
        found.append(("Deployment", head | {"spec": {"template": pod}}))
    elif own:
        start = "/spec/template/spec/containers/0/resources"
        steps = [
            {"op": "replace", "path": f"{start}/{side}/cpu", "value": each["cpu"]}
            for side, each in own.items()
        ]
        found.append(("Deployment", steps))
    if TARGET in sizes:
        steps = [{"op": "replace", "path": _TARGET, "value": sizes[TARGET]}]
        found.append(("HorizontalPodAutoscaler", steps))
    return [{"target": {"kind": k, "name": "web"}, "patch": yaml.safe_dump(p)} for k, p in found]


def _object(version, kind, name, namespace, **fields):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        **fields,
    }


def flux_kustomization(path, name="apps", **spec):
    source = {"sourceRef": {"kind": "GitRepository", "name": "config"}}
    spec = {"interval": "1h", "prune": True, "path": path, **source, **spec}
    return _object(
        "kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec=spec
    )


def helm_release(namespace, **spec):
    own = {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "config"}}
    spec = spec if "chartRef" in spec else {"chart": {"spec": own}, **spec}
    return _object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", namespace, spec=spec)


def flux_source(kind, namespace, **spec):
    return _object("source.toolkit.fluxcd.io/v1", kind, "charts", namespace, spec=spec)


def config_map(namespace, **data):
    return _object("v1", "ConfigMap", "sizes", namespace, data=data)


def application(namespace, name="web", **source):
    spec = {"destination": {"namespace": namespace}, "source": source}
    return _object("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


def application_set(template, *generators, **spec):
    template = {key: template[key] for key in ("metadata", "spec")}
    spec |= {"generators": list(generators), "template": template}
    return _object("argoproj.io/v1alpha1", "ApplicationSet", "web", "argocd", spec=spec)
