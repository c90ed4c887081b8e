version: 2
project_name: mercer

before:
  hooks:
    - bash .ci/notices build/NOTICES.txt

builds:
  - main: ./cmd/mercer
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # The version comes from the tag, which Go stamps into the binary.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post:
        - cmd: python3 -m pip wheel --quiet --no-deps --wheel-dir dist/wheels ./python
          env:
            - MERCER_BINARY={{ .Path }}
            - MERCER_VERSION={{ .RawVersion }}{{ if .IsSnapshot }}.dev0{{ end }}
            - GOOS={{ .Os }}
            - GOARCH={{ .Arch }}

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - examples/README.md
      - examples/*.csv*
      - src: build/NOTICES.txt
        strip_parent: true

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/wheels/*.whl

release:
  extra_files:
    - glob: dist/wheels/*.whl
