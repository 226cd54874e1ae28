# Builds a release from the tag that is checked out; see docs/install.md.
version: 2
project_name: muster

builds:
  - main: ./cmd/muster
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true] # the binary reads its version from the stamp
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]

archives:
  - name_template: "muster_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md, CHANGELOG.md, docs, examples, packaging/muster.*]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The muster project
    homepage: https://github.com/muster/muster
    license: Apache-2.0
    section: admin
    description: |-
      Workload scheduler with service discovery
      It takes the job files, configuration, APIs and commands of Nomad and Consul.
    suggests: [docker.io, containernetworking-plugins]
    contents:
      - {src: packaging/muster.service, dst: /usr/lib/systemd/system/muster.service}
      - {src: packaging/muster.hcl, dst: /etc/muster.d/muster.hcl, type: config|noreplace, file_info: {mode: 0600}}
      - {src: internal/cli/completion/muster.bash, dst: /usr/share/bash-completion/completions/muster}
      - {src: internal/cli/completion/muster.fish, dst: /usr/share/fish/vendor_completions.d/muster.fish}
      - {src: internal/cli/completion/muster.zsh, dst: /usr/share/zsh/vendor-completions/_muster}
      - {src: LICENSE, dst: /usr/share/doc/muster/copyright}
      - {src: examples, dst: /usr/share/doc/muster/examples, type: tree}
    scripts:
      postinstall: packaging/postinst
      preremove: packaging/prerm
      postremove: packaging/postrm

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true # there is CHANGELOG.md
