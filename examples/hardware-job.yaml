# Calibrates one GPU and replays a record on it. docs/guides/hardware.md says what comes before and after.
# Put quotarig's tarball and sim.json on the volume; my.toml and card.json appear beside them.
apiVersion: batch/v1
kind: Job
metadata:
  name: quotarig
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: quotarig
          image: rocm/dev-ubuntu-24.04:6.4  # any with the ROCm that your pods use
          workingDir: /data
          command: [bash, -euc]
          args:
            - |
              mkdir /tmp/quotarig
              tar xf quotarig-*-linux-x86_64.tar.gz -C /tmp/quotarig --strip-components 1
              export PATH=/tmp/quotarig/bin:$PATH
              quotarig doctor --backend hardware
              quotarig calibrate -o my.toml
              quotarig replay sim.json --backend hardware --record card.json
          env:
            - name: XDG_CACHE_HOME
              value: /data/cache
          resources:
            requests:
              cpu: 8  # each process that waits for a kernel keeps one busy
              memory: 16Gi
            limits:
              amd.com/gpu: 1  # whole ones, and as many as your scenarios need
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: quotarig
