apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: everyshard-guard
  labels:
    app.kubernetes.io/managed-by: everyshard
spec:
  policyName: everyshard-guard
  validationActions: [Deny]
  # With no namespace here, the params come from the namespace of the request.
  paramRef:
    selector:
      matchLabels:
        everyshard/guard: "true"
    parameterNotFoundAction: Allow
