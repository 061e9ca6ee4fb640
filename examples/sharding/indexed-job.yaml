# Four shards as a Kubernetes Indexed Job. No node needs a GPU. Put in an image that has quotarig
# and your scenarios, and an empty claim that several pods can write to. When the Job has ended, run
# `quotarig report /results/*.json` in a pod that mounts the claim.
apiVersion: batch/v1
kind: Job
metadata:
  name: quotarig
spec:
  completionMode: Indexed
  completions: 4 # the N of --shard
  parallelism: 4
  # A failed check is neither tried again nor a reason to stop the other shards. Needs 1.29.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: YOUR-IMAGE
          command: [sh, -c]
          args:
            - exec quotarig run /scenarios --shard k8s/4 --jobs 2
              --json "/results/$JOB_COMPLETION_INDEX.json"
          resources:
            requests: { cpu: 2, memory: 2Gi }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: quotarig-results }
