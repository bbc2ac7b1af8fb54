# The public endpoint. The load balancer passes TCP through, and the gateway terminates TLS.
apiVersion: v1
kind: Service
metadata:
  name: beatenpath
spec:
  type: LoadBalancer
  clusterIP: null
  ports:
    - $patch: replace
    - name: grpc
      port: 443
      targetPort: grpc
    # JSON, gRPC-Web and the map, behind the same TLS, credentials and limits.
    - name: web
      port: 8443
      targetPort: web
