apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: everyshard-guard
  labels:
    app.kubernetes.io/managed-by: everyshard
spec:
  # A fault in this policy must not stop the scaling of StatefulSets that never opted in.
  failurePolicy: Ignore
  # A Scale has neither labels nor a pod template, so the labelled StatefulSets are the params.
  # Update this policy in place: once it or its binding is deleted, kube-apiserver 1.34
  # stops refreshing such params until it restarts.
  paramKind:
    apiVersion: apps/v1
    kind: StatefulSet
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [statefulsets, statefulsets/scale]
  matchConditions:
    - name: this-statefulset
      expression: params.metadata.uid == oldObject.metadata.uid
    - name: replicas-change-and-not-to-zero
      expression: >-
        object.spec.?replicas.orValue(0) != 0 &&
        object.spec.replicas != oldObject.spec.?replicas.orValue(0)
  variables:
    - name: set
      expression: "request.kind.kind == 'Scale' ? dyn(params) : dyn(object)"
    - name: guarded
      expression: >-
        variables.set.metadata.?labels['everyshard/guard'].orValue('') == 'true' &&
        !variables.set.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))
    # For each container, the literal counts that differ. Of several entries with one name, the last counts.
    - name: contradictions
      expression: >-
        variables.set.spec.template.spec.containers.map(c,
        ['STATEFUL_REPLICA_COUNT', 'ARGOCD_CONTROLLER_REPLICAS']
        .map(name, c.?env.orValue([]).filter(e, e.name == name))
        .map(entries, size(entries) > 0, entries[size(entries) - 1])
        .filter(e, e.?value.orValue('').trim().matches('^[+]?[0-9]{1,18}$') && int(e.value.trim()) != object.spec.replicas)
        .map(e, {'container': string(c.name), 'name': string(e.name), 'value': string(e.value).trim()}))
        .filter(found, size(found) > 0)
  validations:
    - expression: "!variables.guarded || size(variables.contradictions) == 0"
      reason: Invalid
      message: replicas would differ from the count in the pod template; change both in one update
      messageExpression: >-
        string(object.spec.replicas) + ' replicas would contradict ' +
        variables.contradictions[0][0].name + '=' + variables.contradictions[0][0].value +
        ' in container ' + variables.contradictions[0][0].container +
        '. Change both in one update: kubectl patch statefulset ' + request.name + ' -n ' + request.namespace +
        ' -p \'{"spec":{"replicas":' + string(object.spec.replicas) + ',"template":{"spec":{"containers":[' +
        variables.contradictions.map(found, '{"name":"' + found[0].container + '","env":[' +
        found.map(e, '{"name":"' + e.name + '","value":"' + string(object.spec.replicas) + '"}').join(',') + ']}').join(',') +
        ']}}}}\' (or remove the label everyshard/guard to scale freely)'
