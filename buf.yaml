version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    - COMMENT_ONEOF
    # Internal services respond with public messages, so that the gateway can forward their bytes.
    - RPC_REQUEST_RESPONSE_UNIQUE
  ignore_only:
    RPC_REQUEST_STANDARD_NAME: [protos/beatenpath/internal]
    RPC_RESPONSE_STANDARD_NAME: [protos/beatenpath/internal]
breaking:
  use:
    - FILE
