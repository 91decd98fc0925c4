# A pod's PYTHONPATH replaces its image's, and a manifest cannot read the image's. So a copy of the
# engine's container saves the value that the engine would have had, and leaves a module that puts
# it back when Python starts. Where there is no such value, it leaves nothing.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: servingtrace-pythonpath
          command: [/bin/sh, -c]
          args:
            - |
              [ -n "$PYTHONPATH" ] || exit 0
              set -e
              mkdir -p /servingtrace/python/startup
              cd /servingtrace/python/startup
              printf %s "$PYTHONPATH" > PYTHONPATH
              printf %s '
              import importlib.machinery, importlib.util, os, sys

              here = os.path.dirname(__file__)
              with open(here + "/PYTHONPATH") as file:
                  saved = file.read()
              at = sys.path.index(here)
              sys.path[at : at + 1] = map(os.path.abspath, saved.split(":"))
              os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].replace(here, saved)

              # Python runs only the first module of this name, and the image may have one too.
              hidden = importlib.machinery.PathFinder.find_spec(__name__)
              if hidden and hidden.loader:
                  sys.modules[__name__] = importlib.util.module_from_spec(hidden)
                  hidden.loader.exec_module(sys.modules[__name__])
              ' > sitecustomize.py
          resources:
            $patch: replace
            limits: {cpu: 500m, memory: 128Mi}
            requests: {cpu: 500m, memory: 128Mi}
          # Not the engine's volumes, which later init containers may have yet to fill.
          volumeMounts:
            - $patch: replace
            - {name: servingtrace-python, mountPath: /servingtrace/python}
          # What an init container must not inherit.
          workingDir: null
          volumeDevices: null
          ports: null
          lifecycle: null
          livenessProbe: null
          readinessProbe: null
          startupProbe: null
          resizePolicy: null
          restartPolicy: null
          restartPolicyRules: null
