# Opens or updates one pull request for each team. Copy it to .github/workflows/ in the repository
# that holds your manifests. docs/teams.md has the steps.
name: throttlewatch plan

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: throttlewatch-plan

jobs:
  plan:
    runs-on: ubuntu-latest # it has to reach Prometheus
    timeout-minutes: 60
    env:
      LABEL: team # one of the chart's labels.allow
      OPTIONS: -f . # for plan, such as: -f clusters/prod --pull --price-per-core 25
      PROMETHEUS: ${{ vars.PROMETHEUS_URL }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install throttlewatch
        env:
          SOURCE: ${{ vars.THROTTLEWATCH_SOURCE }} # its wheel, or git+https://… of your copy
        run: pip install "${SOURCE:?set the variable THROTTLEWATCH_SOURCE}"

      - name: Open or update the pull requests
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN: ${{ secrets.PROMETHEUS_TOKEN }}
        run: |
          read -ra options <<<"$OPTIONS"
          plan() { throttlewatch plan --prometheus "$PROMETHEUS" "${options[@]}" "$@"; }
          change_in() { git show --format= "$1" | git patch-id --stable | cut -d' ' -f1; }
          export GIT_AUTHOR_NAME=throttlewatch GIT_AUTHOR_EMAIL=throttlewatch@users.noreply.github.com
          export GIT_COMMITTER_NAME=$GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL=$GIT_AUTHOR_EMAIL
          base=$(git branch --show-current)
          all=$RUNNER_TEMP/plan.json body=$RUNNER_TEMP/body.md
          has_other_authors() {
            [[ $(git log --format=%ae "$base..origin/$1" | sort -u) != "$GIT_AUTHOR_EMAIL" ]]
          }

          plan --group-by "$LABEL" --output json >"$all"
          open=$(gh pr list --base "$base" --limit 1000 --json headRefName,isCrossRepository |
            jq -r '.[] | select(.isCrossRepository | not) | .headRefName | select(startswith("throttlewatch/"))')
          mapfile -t teams < <(jq -r '[.changes[] | select(.not_in_files_because == null) | .group // ""] | unique[]' "$all")

          planned=()
          for team in "${teams[@]}"; do
            selector="$LABEL=$team" branch="throttlewatch/team/${team//./%2E}"
            [[ $team ]] || selector="!$LABEL" branch=throttlewatch/no-team
            planned+=("$branch")
            is_open=$(grep -Fx "$branch" <<<"$open" || true)
            if [[ $is_open ]] && has_other_authors "$branch"; then
              echo "Someone has added to $branch, so it stays as it is."
              continue
            fi
            git switch --quiet --force-create "$branch" "$base"
            plan --selector "$selector" --write --output markdown >"$body"
            git add --all
            git diff --cached --quiet && continue
            title="$(sed -n '1s/^## //p' "$body") (${team:-no $LABEL})"
            git commit --quiet --message "$title"
            if (($(wc -c <"$body") > 60000)); then # GitHub takes 65,536 characters
              truncate --size 60000 "$body"
              sed -i '$d' "$body"
              printf '\nThe rest is cut off. The command above prints all of it.\n' >>"$body"
            fi
            # The same change is not pushed again, so that its approvals stay.
            if [[ ! $is_open || $(change_in HEAD) != "$(change_in "origin/$branch")" ]]; then
              git push --quiet --force-with-lease origin "$branch"
            fi
            if [[ $is_open ]]; then
              gh pr edit "$branch" --title "$title" --body-file "$body"
            else
              gh pr create --base "$base" --head "$branch" --title "$title" --body-file "$body"
            fi
          done

          # With gaps in the history, "no change" proves nothing.
          [[ $(jq .coverage.complete "$all") == true ]] || exit 0
          for branch in $open; do
            if [[ " ${planned[*]} " != *" $branch "* ]] && ! has_other_authors "$branch"; then
              gh pr close "$branch" --comment "This week's plan no longer proposes this change."
            fi
          done
