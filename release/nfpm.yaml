# Read by release/build, in the folder that becomes the archive.
name: cordon
arch: ${ARCH}
version: ${VERSION}
section: devel
priority: optional
maintainer: Cordon maintainers <maintainers@users.noreply.cordon.example>
homepage: https://github.com/cordon/cordon
license: Apache-2.0
description: |
  sandbox for model-written code and coding agents
  Cordon runs code that you do not trust with no network, no secrets and hard
  limits, and keeps its writes in a stage until you apply them.
suggests: [python3, runsc]
contents:
  - {src: bin/cordon, dst: /usr/bin/cordon}
  - {src: bin/cordon-sql, dst: /usr/bin/cordon-sql}
  - {src: share, dst: /usr/share, type: tree}
scripts:
  postinstall: postinst
  postremove: postrm
