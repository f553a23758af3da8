openapi: 3.1.0
info:
  title: SnapContext
  description: >-
    Give the coding agent tasks, follow them, answer its questions and undo its changes. Request
    fields also go by the Python tool's names: consulta, directorio, mensaje, historial, proveedor,
    modelo, accion, intervalo_horas and archivados.
security: [{bearer: []}, {header: []}, {query: []}]
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    header: {type: apiKey, in: header, name: X-API-Key}
    query: {type: apiKey, in: query, name: api_key}
  responses:
    Refused:
      description: >-
        400 a malformed request; 401 a missing or wrong key; 403 forbidden by a rule, the workspace
        root, Host or Origin; 404 no such thing; 409 not possible in the present state or with the
        present settings; 413 a body over 8 MiB; 429 a full queue, or too many wrong keys.
      content:
        application/json:
          schema:
            type: object
            required: [detail]
            properties: {detail: &text {type: string}, hint: &maybe {type: [string, "null"]}}
  schemas:
    Submission:
      type: object
      additionalProperties: false
      required: [task]
      properties:
        task: {type: string, description: "What to do, in at most 200,000 bytes", examples: [Fix the failing test]}
        directory: {type: [string, "null"], description: A folder inside the workspace root}
        kind: &kind {enum: [run, test_loop, plan, question, review, tests], description: "The default is run"}
        ask: {type: boolean, default: false, description: Wait for approval where the command line would ask}
        conversation: {type: [string, "null"], description: Go on with an earlier task's conversation}
        max_iterations: {type: integer, minimum: 1, maximum: 65535, description: Attempts of the test loop}
    Question:
      type: object
      required: [id, title, detail, hunks, notes]
      properties:
        id: &number {type: integer}
        title: *text
        detail: {type: string, description: A unified diff when hunks is not 0}
        hunks: *number
        notes: &texts {type: array, items: *text}
        always: {type: [string, "null"], description: The rule that the answer always would save}
    Task:
      type: object
      required: [task_id, url, title, kind, status, created, awaits_answer, estado]
      properties:
        task_id: *text
        url: *text
        title: *text
        kind: *kind
        status: {enum: [queued, running, done, failed, cancelled, interrupted]}
        created: {type: integer, description: Seconds since 1970}
        awaits_answer: &switch {type: boolean}
        conversation: *maybe
        error: *maybe
        estado: {enum: [pendiente, ejecutando, completada, fallida, error]}
        resultado: {type: [object, "null"], properties: {codigo_salida: *number}}
        task: *text
        directory: *text
        questions: {type: array, items: {$ref: "#/components/schemas/Question"}}
        result: {type: [object, "null"], description: The last line of a run with --json}
    Step:
      type: object
      required: [id, changes, notices]
      properties:
        id: *number
        notices: *texts
        changes:
          type: array
          items: {type: object, properties: {path: *text, kind: {enum: [added, modified, deleted]}}}
paths:
  /health: &health
    get:
      summary: Whether the server is up
      security: []
      responses:
        "200":
          description: It is
          content: {application/json: {schema: {type: object, properties: {estado: {const: ok}, servicio: *text, version: *text}}}}
        4XX: &refused {$ref: "#/components/responses/Refused"}
  /api/v1/health: *health
  /openapi.json:
    get:
      summary: This document
      responses: &object
        "200": {description: Done, content: {application/json: {schema: {type: object}}}}
        4XX: *refused
  /api/v1/session:
    post:
      summary: Set the cookie that opens the web page's files, and nothing else
      responses: {"204": {description: It is set}, 4XX: *refused}
  /api/v1/query:
    post:
      summary: Submit a task
      parameters: &once
        - {name: Idempotency-Key, in: header, schema: *text, description: A repeated request gets its first task back; another one with that key gets 409}
      requestBody: &submission
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}
      responses: &accepted
        "202":
          description: The task is stored, and will start once
          content: &task {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
          links:
            show: {operationId: showTask, parameters: &its {id: "$response.body#/task_id"}}
            events: {operationId: followTask, parameters: *its}
            approve: {operationId: approveTask, parameters: *its}
            cancel: {operationId: cancelTask, parameters: *its}
            diff: {operationId: diffTask, parameters: *its}
            revert: {operationId: revertTask, parameters: *its}
        4XX: *refused
  /api/v1/plan:
    post:
      summary: Submit a task to be planned and carried out in steps
      parameters: *once
      requestBody: *submission
      responses: *accepted
    get:
      summary: The project's last plan
      responses:
        "200":
          description: Null when there is none
          content:
            application/json:
              schema:
                type: object
                required: [plan]
                properties: {plan: {type: [object, "null"], properties: {task: *text, steps: &objects {type: array, items: {type: object}}}}}
        4XX: *refused
  /api/v1/chat:
    post:
      summary: Ask about the project and wait for the answer; nothing is changed
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [message]
              properties:
                message: *text
                history:
                  description: The last 20 are used
                  type: [array, "null"]
                  items: {type: object, required: [role, content], properties: {role: *text, content: *text}}
                provider: *maybe
                model: *maybe
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {type: object, required: [respuesta, proveedor], properties: {respuesta: *text, proveedor: *text, task_id: *text}}}}
        "502": {description: The provider failed}
        4XX: *refused
  /api/v1/tasks:
    get:
      summary: The newest tasks, without their full text, questions and result
      parameters: [{name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 4294967295, default: 50}}]
      responses:
        "200":
          description: Newest first
          content: {application/json: {schema: {type: object, properties: {tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}}}}}
        4XX: *refused
  /api/v1/tasks/{id}:
    get:
      operationId: showTask
      summary: A task, with its open questions and its result
      parameters: [&id {name: id, in: path, required: true, schema: *text}]
      responses: &shown {"200": {description: The task, content: *task}, 4XX: *refused}
  /api/v1/tasks/{id}/events:
    get:
      operationId: followTask
      summary: A task's events so far, then each as it happens
      parameters:
        - *id
        - {name: after, in: query, schema: &natural {type: integer, minimum: 0}, description: The last event already seen}
        - {name: Last-Event-ID, in: header, schema: *text, description: The same as after}
      responses:
        "200":
          description: Server-sent events, which are the lines of --json and also question and answered. They end with result.
          content: {text/event-stream: {}}
        4XX: *refused
  /api/v1/tasks/{id}/approve:
    post:
      operationId: approveTask
      summary: Answer a task's question
      parameters: [*id]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [question, answer]
              properties:
                question: *natural
                answer: {enum: ["yes", always, "no"]}
                hunks: {type: [array, "null"], items: *switch, description: "With yes, which hunks of the diff to apply"}
                reason: {type: [string, "null"], description: "With no, what the model is told"}
      responses: *shown
  /api/v1/tasks/{id}/cancel:
    post: {operationId: cancelTask, summary: Cancel a task that waits or runs, parameters: [*id], responses: *shown}
  /api/v1/tasks/{id}/diff:
    get:
      operationId: diffTask
      summary: What a finished task changed, and which of its steps are not reverted
      parameters: [*id]
      responses: &diff
        "200":
          description: A unified diff
          content: {application/json: {schema: {type: object, required: [diff], properties: {diff: *text, steps: {type: array, items: *number}}}}}
        4XX: *refused
  /api/v1/tasks/{id}/revert:
    post:
      operationId: revertTask
      summary: Undo a finished task
      parameters: [*id]
      responses: &reverted
        "200":
          description: The revert's own step, which can be reverted in turn
          content: {application/json: {schema: &step {$ref: "#/components/schemas/Step"}}}
        4XX: *refused
  /api/v1/project:
    get: {summary: "The project's name, folder, model and test command", responses: *object}
  /api/v1/verdict:
    get:
      summary: The last verdict of the tests, judged against the code as it is now
      responses:
        "200":
          description: Null when there is none
          content:
            application/json:
              schema:
                type: object
                required: [verdict]
                properties:
                  verdict: {type: [object, "null"], properties: {validity: {enum: [VALID, OBSOLETE, UNDETERMINED]}, passed: *switch, reason: *text}}
        4XX: *refused
  /api/v1/graph:
    get:
      summary: Which file imports which
      responses:
        "200":
          description: An import is two positions in files, the importer first
          content:
            application/json:
              schema:
                type: object
                required: [files, imports, incomplete]
                properties:
                  files: {type: array, items: {type: object, properties: {path: *text, is_source: *switch}}}
                  imports: {type: array, items: {type: array, items: *number, minItems: 2, maxItems: 2}}
                  incomplete: *switch
        4XX: *refused
  /api/v1/steps:
    get:
      summary: The newest 200 recorded steps, from any front end
      responses:
        "200":
          description: Newest first
          content: {application/json: {schema: {type: object, properties: {steps: {type: array, items: *step}}}}}
        4XX: *refused
  /api/v1/steps/{id}/diff:
    get:
      summary: What a step changed
      parameters: &numbered [{name: id, in: path, required: true, schema: *natural}]
      responses: *diff
  /api/v1/steps/{id}/revert:
    post: {summary: Undo one step, parameters: *numbered, responses: *reverted}
  /api/v1/files:
    get:
      summary: The project's files, without ignored and secret ones
      responses:
        "200":
          description: At most 100,000
          content: {application/json: {schema: {type: object, properties: {files: *texts, truncated: *switch}}}}
        4XX: *refused
  /api/v1/file:
    get:
      summary: Read a text file of at most 2 MiB
      parameters: [{name: path, in: query, required: true, schema: *text, example: README.md}]
      responses:
        "200":
          description: The file. One in which a secret was hidden cannot be saved.
          content: {application/json: {schema: {type: object, properties: {path: *text, content: *text, hash: *text, redacted: *switch}}}}
        4XX: *refused
    put:
      summary: Save a file in its own encoding and line ends, as a step that can be reverted
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [path, content]
              properties:
                path: *text
                content: *text
                hash: {type: [string, "null"], description: From reading the file; none for a new one}
      responses: &report
        "200":
          description: Done
          content: {application/json: {schema: {type: object, required: [report], properties: {report: *text, hash: *maybe}}}}
        4XX: *refused
  /api/v1/search:
    get:
      summary: Search the code
      parameters:
        - {name: query, in: query, required: true, schema: *text}
        - {name: by, in: query, schema: {enum: [pattern, meaning], default: pattern}}
      responses: *report
  /api/v1/inbox:
    get:
      summary: The memories that await a person's review
      responses:
        "200":
          description: Oldest first
          content:
            application/json:
              schema: {type: object, properties: {items: {type: array, items: {type: object, properties: {id: *number, text: *text, hash: *text}}}}}
        4XX: *refused
  /api/v1/inbox/{id}:
    post:
      summary: Accept or reject a memory, if it is still as it was shown
      parameters: *numbered
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [approve, hash], properties: {approve: *switch, hash: *text}}
      responses: *object
  /api/v1/skills:
    get:
      summary: The skills
      parameters: [{name: retired, in: query, schema: *switch, description: Include retired ones}]
      responses:
        "200":
          description: By name
          content: {application/json: {schema: {type: object, required: [total, skills], properties: {total: *number, skills: *objects}}}}
        4XX: *refused
  /api/v1/daemon:
    post:
      summary: Start, stop or ask after the memory's curator, which lasts as long as the server
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [action]
              properties:
                action: {enum: [status, start, stop, estado, iniciar, detener]}
                interval_hours: {type: [number, "null"], minimum: 0.001, maximum: 8760, default: 168}
      responses:
        "200":
          description: Whether it runs
          content: {application/json: {schema: {type: object, required: [accion, activo], properties: {accion: *text, activo: *switch}}}}
        4XX: *refused
