# Three web servers in containers, and a job that calls them by name. It needs Docker or Podman.
#
#   omega up examples/kubernetes.yaml
#   curl 127.0.0.1:30080/config/greeting
#   omega logs greet
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
data:
  greeting: |
    hello
---
apiVersion: v1
kind: Secret
metadata:
  name: site
stringData:
  token: swordfish
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, 'echo "$TOKEN" > /www/token && exec httpd -f -p 8080 -h /www']
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: site, key: token}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /config/greeting, port: http}
            timeoutSeconds: 5
          resources:
            limits: {cpu: 250m, memory: 64Mi}
          volumeMounts:
            - {name: site, mountPath: /www/config}
      volumes:
        - name: site
          configMap: {name: site}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: NodePort
  selector: {app: web}
  ports:
    - {port: 80, targetPort: http, nodePort: 30080}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: greet
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: greet
          image: busybox:1.37
          command: [sh, -c, "until wget -qO- http://web/config/greeting 2>/dev/null; do sleep 1; done"]
