apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Secret
  metadata:
    name: cluster-red
    namespace: argocd
    uid: 1b2e7d52-6d0a-4b55-9d5e-0a4c1f6e8a01
    labels:
      argocd.argoproj.io/secret-type: cluster
  data:
    name: cmVk
    server: aHR0cHM6Ly9jMS5leGFtcGxlLmNvbQ==
    config: eyJiZWFyZXJUb2tlbiI6Imh1bnRlcjIifQ==
- apiVersion: v1
  kind: Secret
  metadata:
    name: cluster-blue
    namespace: argocd
    uid: 7c90a3f4-21be-4c1d-8f37-5d2b9e0c4a02
    labels:
      argocd.argoproj.io/secret-type: cluster
  stringData:
    name: blue
    server: https://C1.example.com:443/
    shard: "1\n"
    config: '{"bearerToken":"hunter2"}'
---
apiVersion: v1
kind: Secret
metadata:
  name: cluster-green
  namespace: argocd
  uid: c4f1e8b6-93d7-4e2a-b0c8-6a7d3f5e1b03
  labels:
    argocd.argoproj.io/secret-type: cluster
stringData:
  name: green
  server: https://c2.example.com
  shard: "7"
---
apiVersion: v1
kind: Secret
metadata:
  name: repository
  namespace: argocd
stringData:
  password: hunter2
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
spec:
  destination:
    server: https://c1.example.com
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: api
  namespace: argocd
spec:
  destination:
    name: green
