openapi: 3.1.0
info:
  title: Bobbin
  version: "1"
  description: |
    YARN's REST API, in JSON, on the HTTP port of every resource manager and node manager.
    Operations tagged "bobbin" are Bobbin's own. Times are Unix milliseconds, and 0 means not yet.
security: [{bearer: []}, {basic: []}]
paths:
  /ws/v1/cluster/info:
    get:
      summary: "This manager. Also served at the root, and at /cluster."
      responses:
        "200":
          description: "`clusterInfo`. Its `haState` is ACTIVE on every manager, since every one serves."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/metrics:
    get:
      summary: "Counts of the applications that you may read, and the cluster's room."
      responses:
        "200":
          description: "`clusterMetrics`, with `apps*`, `*MB`, `*VirtualCores`, `containers*` and `*Nodes`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/history:
    get:
      summary: "The last hour of the cluster's use, as this manager saw it."
      tags: [bobbin]
      responses:
        "200":
          description: "`samples`, each with `time`, `total`, `used` and `pending`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/managers:
    get:
      summary: "The resource managers."
      tags: [bobbin]
      responses:
        "200":
          description: "`managers`, as `bobbin cluster status -o json` shows them."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/targets:
    get:
      summary: "The managers, nodes and drivers to scrape, for Prometheus's HTTP service discovery. For monitors and admins."
      tags: [bobbin]
      responses:
        "200":
          description: "An array of groups, each with `targets` and `labels`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/scheduler:
    get:
      summary: "The queue tree, in the capacity scheduler's form."
      responses:
        "200":
          description: "`scheduler.schedulerInfo`, with nested `queues.queue`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/queues:
    get:
      summary: "The queues, each parent first."
      tags: [bobbin]
      responses:
        "200":
          description: "`queues`, as `bobbin queue list -o json` shows them."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/appstatistics:
    get:
      summary: "Counts of applications by state."
      parameters:
        - {name: states, in: query, schema: {type: string}, description: "States, with commas."}
        - {name: applicationTypes, in: query, schema: {type: string}, description: "One type."}
      responses:
        "200":
          description: "`appStatInfo.statItem`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps:
    get:
      summary: "The applications that you may read, newest first."
      parameters:
        - {name: states, in: query, schema: {type: string}, description: "States, with commas."}
        - {name: finalStatus, in: query, schema: {type: string}, description: "A final status."}
        - {name: user, in: query, schema: {type: string}, description: "A user."}
        - {name: queue, in: query, schema: {type: string}, description: "A queue, with those below it."}
        - {name: name, in: query, schema: {type: string}, description: "A whole name."}
        - {name: applicationTypes, in: query, schema: {type: string}, description: "Types, with commas."}
        - {name: applicationTags, in: query, schema: {type: string}, description: "Tags, with commas."}
        - {name: startedTimeBegin, in: query, schema: {type: string}, description: "Unix milliseconds."}
        - {name: startedTimeEnd, in: query, schema: {type: string}, description: "Unix milliseconds."}
        - {name: finishedTimeBegin, in: query, schema: {type: string}, description: "Unix milliseconds."}
        - {name: finishedTimeEnd, in: query, schema: {type: string}, description: "Unix milliseconds."}
        - {name: limit, in: query, schema: {type: string}, description: "The most to return. A list of up to 50 has waiting reasons."}
        - {name: offset, in: query, schema: {type: string}, description: "How many to skip. Bobbin's own."}
        - {name: search, in: query, schema: {type: string}, description: "Part of an id, name, user, queue or tag. Bobbin's own."}
      responses:
        "200":
          description: "`apps.app`, a list of Application. With none it is `{\"apps\":{}}`. The header X-Total-Count counts all that match."
          content: {application/json: {schema: {properties: {apps: {properties: {app: {type: array, items: {$ref: "#/components/schemas/Application"}}}}}}}}
        default: {$ref: "#/components/responses/refusal"}
    post:
      summary: "Submit an application, under an id from new-application."
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}}
      responses:
        "202":
          description: "Accepted. Location names the application."
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/new-application:
    post:
      summary: "Reserve an id."
      responses:
        "200":
          description: "`application-id` and `maximum-resource-capability`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "One application."
      responses:
        "200":
          description: "`app`, an Application."
          content: {application/json: {schema: {properties: {app: {$ref: "#/components/schemas/Application"}}}}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/appattempts:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its attempts."
      responses:
        "200":
          description: "`appAttempts.appAttempt`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/state:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its state."
      responses:
        "200":
          description: "`state`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
    put:
      summary: "Kill it. The answer comes once that is in the log."
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Kill"}}}}
      responses:
        "200":
          description: "`state`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/queue:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its queue."
      responses:
        "200":
          description: "`queue`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
    put:
      summary: "Move it to another queue."
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Move"}}}}
      responses:
        "200":
          description: "`queue`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/priority:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its priority."
      responses:
        "200":
          description: "`priority`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
    put:
      summary: "Change its priority."
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Priority"}}}}
      responses:
        "200":
          description: "`priority`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/containers:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its live containers, and those that ended last."
      tags: [bobbin]
      responses:
        "200":
          description: "`containers`, as `bobbin app status -o json` shows them."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/why:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Where it stands, and why it waits."
      tags: [bobbin]
      responses:
        "200":
          description: "`why`, the lines of `bobbin why`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its event log or, while it runs, the latest events."
      tags: [bobbin]
      responses:
        "200":
          description: "One event a line."
          content: {application/jsonl: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/apps/{id}/logs:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "Its containers' output."
      tags: [bobbin]
      parameters:
        - {name: container, in: query, schema: {type: string}, description: "Just this container."}
        - {name: stream, in: query, schema: {type: string}, description: "`stdout` or `stderr`."}
        - {name: follow, in: query, schema: {type: string}, description: "`true` to go on until the end."}
      responses:
        "200":
          description: "Text, sent as it comes."
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/nodes:
    get:
      summary: "The nodes."
      parameters:
        - {name: states, in: query, schema: {type: string}, description: "YARN's node states, with commas."}
      responses:
        "200":
          description: "`nodes.node`. Each also has `bobbinState` and `isolation`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/nodes/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "One node, by name."
      responses:
        "200":
          description: "`node`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/cluster/nodes/{id}/state:
    parameters: [{$ref: "#/components/parameters/id"}]
    put:
      summary: "Drain or resume a node. For administrators."
      tags: [bobbin]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NodeState"}}}}
      responses:
        "200":
          description: "`node`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/node/info:
    get:
      summary: "On a node manager, the node. Also served at the root."
      responses:
        "200":
          description: "`nodeInfo`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/node/apps:
    get:
      summary: "The applications that you may read and that have containers on it."
      responses:
        "200":
          description: "`apps.app`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/node/apps/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "One of them."
      responses:
        "200":
          description: "`app`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/node/containers:
    get:
      summary: "Their live containers on it."
      responses:
        "200":
          description: "`containers.container`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/node/containers/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "One of them."
      responses:
        "200":
          description: "`container`."
          content: {application/json: {}}
        default: {$ref: "#/components/responses/refusal"}
  /ws/v1/node/containers/{id}/logs:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: "A container's output. Add /stdout or /stderr for one stream."
      responses:
        "200":
          description: "Text."
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/refusal"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: The token in your profile.}
    basic: {type: http, scheme: basic, description: "Any user name, with that token as the password."}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
  responses:
    refusal:
      description: 400, 401, 403, 404, 409, 413 (a body over 4 MiB), 429, or 503 when there is no leader.
      content:
        application/json:
          schema:
            properties:
              RemoteException:
                properties: {exception: {type: string}, javaClassName: {type: string}, message: {type: string}}
  schemas:
    Application:
      type: object
      properties:
        id: {type: string}
        user: {type: string}
        name: {type: string}
        queue: {type: string, description: "Its full name, such as root.etl.nightly."}
        queueUsagePercentage: {type: number, description: Of the queue's guarantee.}
        clusterUsagePercentage: {type: number}
        amHostHttpAddress: {type: string, description: Not in listings.}
        trackingUI: {type: string}
        trackingUrl: {type: string}
        diagnostics: {type: string}
        applicationType: {type: string}
        applicationTags: {type: string}
        amContainerLogs: {type: string}
        clusterId: {type: integer}
        priority: {type: integer}
        startedTime: {type: integer}
        launchTime: {type: integer}
        finishedTime: {type: integer}
        elapsedTime: {type: integer}
        memorySeconds: {type: integer}
        vcoreSeconds: {type: integer}
        unmanagedApplication: {type: boolean}
        allocatedMB: {type: integer, description: "-1 once it has ended."}
        allocatedVCores: {type: integer, description: "-1 once it has ended."}
        runningContainers: {type: integer, description: "-1 once it has ended."}
        state: {enum: [ACCEPTED, RUNNING, FINISHED, FAILED, KILLED]}
        finalStatus: {enum: [UNDEFINED, SUCCEEDED, FAILED, KILLED]}
        progress: {type: number, description: 0 to 100.}
        exitCode: {type: integer, description: "Bobbin's own, as are those below."}
        waitingReason: {type: string}
        pendingContainers: {type: integer}
        stages:
          type: array
          items:
            properties: {label: {type: string}, done: {type: integer}, running: {type: integer}, failed: {type: integer}, total: {type: integer}}
    Submission:
      type: object
      required: [application-id]
      properties:
        application-id: {type: string}
        application-name: {type: string}
        application-type: {type: string}
        application-tags: {properties: {tag: {type: array, items: {type: string}}}}
        queue: {type: string}
        priority: {type: integer}
        max-app-attempts: {type: integer}
        unmanaged-AM: {type: boolean}
        app-node-label-expression: {type: string}
        resource: {properties: {memory: {type: integer, description: MiB}, vCores: {type: integer}}}
        am-container-spec:
          description: Credentials are refused; submit through Hadoop IPC to pass them.
          properties:
            commands: {properties: {command: {type: string, description: Shell text.}}}
            environment: {properties: {entry: {type: array, items: {properties: {key: {type: string}, value: {type: string}}}}}}
            local-resources:
              properties:
                entry:
                  type: array
                  items:
                    properties:
                      key: {type: string}
                      value: {properties: {resource: {type: string}, type: {enum: [FILE, ARCHIVE, PATTERN]}, timestamp: {type: integer}}}
    Kill: {required: [state], properties: {state: {const: KILLED}, diagnostics: {type: string}}}
    Move: {required: [queue], properties: {queue: {type: string}}}
    Priority: {required: [priority], properties: {priority: {type: integer}}}
    NodeState:
      required: [state]
      properties:
        state: {enum: [DECOMMISSIONING, RUNNING]}
        timeoutMs: {type: integer, description: Containers that still run after this long are stopped.}
