# Moves a controller's requests for Leases to the API server's built-in priority
# level for leader election, so that they do not wait behind its reconciles.
# Change the ServiceAccount's name, and the namespace in both places.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: my-controller-leases
spec:
  matchingPrecedence: 300
  priorityLevelConfiguration:
    name: leader-election
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: my-controller, namespace: my-namespace}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [my-namespace]
