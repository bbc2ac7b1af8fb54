# The base of the five services. Each overlay sets its name, labels and command.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - scaling.yaml
