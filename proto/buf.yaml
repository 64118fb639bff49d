# `.ci/run` refuses a change that breaks the API in omega.v1.binpb. After adding to the API, renew it here:
#   buf build --exclude-source-info --as-file-descriptor-set -o omega.v1.binpb
version: v2
modules:
  - path: .
    excludes: [omega/internal]
breaking:
  use: [FILE]
