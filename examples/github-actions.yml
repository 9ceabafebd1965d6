# Runs generated tests with no network and none of the job's secrets, and keeps only their report.
name: Generated tests
on: pull_request
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - name: Install Cordon
        run: |
          CGO_ENABLED=0 go install github.com/cordon/cordon/cmd/cordon@latest
          cordon doctor --apparmor | sudo tee /etc/apparmor.d/cordon
          sudo apparmor_parser -r /etc/apparmor.d/cordon
          sudo apt-get install -y python3-pytest
      - name: Test
        run: cordon run --writes discard --timeout 10m --export junit.xml -- python3 -m pytest --junitxml=junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: junit
          path: junit.xml
