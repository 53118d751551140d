"""What the docs give to paste does what they say."""

import re
import subprocess

import pytest
import yaml

from tests.support.programs import ROOT, need

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, containing):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in pattern.findall(page.read_text())
        if containing in block
    ]


@pytest.mark.parametrize("block", blocks("sh", "git commit"))
def test_the_git_lines_commit_a_new_patch_file(block, tmp_path):
    def shell(script):
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
        return subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=env, text=True)

    need("git")
    (overlay := tmp_path / "deploy/production").mkdir(parents=True)
    (overlay / "kustomization.yaml").write_text("resources: [../base]\n")
    shell("git init -q; git config user.name a; git config user.email a@example.com")
    shell("git add .; git commit -qm start")
    (overlay / "kustomization.yaml").write_text("patches: [{path: throttlewatch-web.yaml}]\n")
    (overlay / "throttlewatch-web.yaml").write_text("kind: Deployment\n")

    shell("\n".join(re.findall(r"^ *(git .*)", block, re.MULTILINE)))

    assert shell("git show --name-only --format=").split() == [
        "deploy/production/kustomization.yaml",
        "deploy/production/throttlewatch-web.yaml",
    ]


@pytest.mark.parametrize("block", blocks("yaml", "upload-sarif"))
def test_the_workflow_may_upload_its_findings(block, tmp_path):
    """In a private repository the upload also reads its own workflow run."""
    (workflow := tmp_path / "audit.yaml").write_text(block)

    lint = subprocess.run([need("actionlint"), workflow], capture_output=True, text=True)

    assert lint.returncode == 0, lint.stdout + lint.stderr
    assert yaml.safe_load(block)["permissions"] == {
        "actions": "read",
        "contents": "read",
        "security-events": "write",
    }
