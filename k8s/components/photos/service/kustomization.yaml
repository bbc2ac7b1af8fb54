apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../base/service
nameSuffix: -photos
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: photos
patches:
  - target:
      kind: Deployment
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [serve, photos]}
      - {op: replace, path: /spec/template/spec/containers/0/image, value: beatenpath-photos}
      # Indexes have a separate memory budget, which excludes the encoder.
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/memory, value: 2Gi}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 3Gi}
