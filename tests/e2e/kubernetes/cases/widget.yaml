apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                serial: {type: integer}
                ratio: {type: number}
                mode: {type: string, default: fast}
                limits: {type: object, additionalProperties: {x-kubernetes-preserve-unknown-fields: true}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                rules:
                  type: array
                  items:
                    type: object
                    properties:
                      match: {type: string}
                      action: {type: string, default: keep}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, zone]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer}
                      zone: {type: string, default: main}
