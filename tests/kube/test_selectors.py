import pytest

from throttlewatch.kube.model.selectors import parse_selector

LABELS = {"app": "web", "example.com/tier": "3", "empty": ""}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "app=web",
        "app == web",
        "app!=api",
        "x!=y",
        "app in (a, web),!x",
        "example.com/tier>2",
        "empty=",
    ],
)
def test_matching(text):
    assert parse_selector(text).matches(LABELS)


@pytest.mark.parametrize("text", ["app=api", "x", "!app", "app notin (web)", "app=web,x=", "app<3"])
def test_not_matching(text):
    assert not parse_selector(text).matches(LABELS)


@pytest.mark.parametrize("text", ["=web", "app in web", "app=web,", "!app=web", "a b", "app=(x)"])
def test_refused(text):
    with pytest.raises(ValueError, match="is not a selector"):
        parse_selector(text)
