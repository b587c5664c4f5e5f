$schema: https://json-schema.org/draft/2020-12/schema
description: docs/study.md describes the keys.
type: object
additionalProperties: false
required: [datasets, splits, training_size, families, models, scorecard]

$defs:
  name:
    description: A name becomes a folder's, so it is text of letters, digits and "_.-".
    type: string
    pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]*$"
  path:
    description: Snakemake would take braces in a path for a wildcard.
    type: string
    pattern: "^[^{}]+$"
  names:
    type: array
    uniqueItems: true
    items: {$ref: "#/$defs/name"}
  splits:
    type: array
    minItems: 1
    uniqueItems: true
    items: {type: integer, minimum: 0, maximum: 4294967295}
  selection:
    description: This selects the sets of PMLB's summary table that have a task and enough rows.
    type: object
    additionalProperties: false
    required: [pmlb, min_rows]
    properties:
      pmlb: {enum: [regression, classification]}
      min_rows: {type: integer}

properties:
  task: {enum: [regression, classification, counts, survival]}
  track:
    description: The study itself uses that folder of results.
    $ref: "#/$defs/name"
    not:
      pattern: "^(published.*|records|datasets|splits|fits|logs|figures|weather|forecasting|odebench)$"
  reuse: {type: boolean, default: true}
  recorded_only: {$ref: "#/$defs/names", default: []}
  simulated: {$ref: "#/$defs/names"}
  developed_on:
    type: array
    items:
      oneOf: [{$ref: "#/$defs/name"}, {$ref: "#/$defs/selection"}]
  datasets:
    type: array
    minItems: 1
    items:
      if: {type: object}
      else: {$ref: "#/$defs/name"}
      then:
        description: A dataset is a name, or has one of the keys file, rdatasets, pmlb, sha256 and formula.
        anyOf:
          - required: [file]
          - required: [rdatasets]
          - required: [pmlb]
          - required: [sha256]
          - required: [formula]
        dependentSchemas:
          file:
            additionalProperties: false
            required: [name, target]
            properties:
              name: {$ref: "#/$defs/name"}
              file: {$ref: "#/$defs/path"}
              target: {type: string}
              event: {type: string}
              inputs: {type: array, minItems: 1, items: {type: string}}
          rdatasets:
            additionalProperties: false
            required: [target]
            properties:
              name: {$ref: "#/$defs/name"}
              rdatasets: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]+$"}
              target: {type: string}
              event: {type: string}
              inputs: {type: array, minItems: 1, items: {type: string}}
          pmlb: {$ref: "#/$defs/selection"}
          sha256:
            additionalProperties: false
            required: [name]
            properties:
              name: {$ref: "#/$defs/name"}
              sha256:
                type: array
                items: {type: string, pattern: "^[0-9a-f]{64}$"}
          formula:
            additionalProperties: false
            required: [name, rows, noise]
            properties:
              name: {$ref: "#/$defs/name"}
              formula: {enum: [friedman1, friedman2, friedman3, linear, moons]}
              rows: {type: integer, minimum: 4}
              noise: {type: number, minimum: 0}
  pmlb_dir:
    type: [string, "null"]
    default: null
  download:
    type: object
    additionalProperties: false
    default: {}
    properties:
      url: {type: string}
      attempts: {type: integer, minimum: 1, maximum: 10}
      timeout_s: {type: number, exclusiveMinimum: 0}
  training_size: {type: integer, minimum: 2}
  splits: {$ref: "#/$defs/splits"}
  contestants: {$ref: "#/$defs/names", minItems: 1}
  scorecard:
    type: object
    additionalProperties: false
    required: [models, field, head_to_head, time_against]
    properties:
      models: {$ref: "#/$defs/names"}
      field: {$ref: "#/$defs/names"}
      head_to_head: {$ref: "#/$defs/names"}
      time_against: {$ref: "#/$defs/names"}
  forecasting:
    type: object
    additionalProperties: false
    required: [folder, statsforecast_python, sets, contestants]
    properties:
      folder: {$ref: "#/$defs/path"}
      statsforecast_python: {type: string}
      sets:
        type: object
        propertyNames: {$ref: "#/$defs/name"}
        additionalProperties:
          type: object
          propertyNames: {enum: [horizon, season, every]}
          required: [horizon, season]
          additionalProperties: {type: integer, minimum: 1}
      contestants:
        type: object
        propertyNames: {$ref: "#/$defs/name"}
        additionalProperties:
          type: object
          additionalProperties: false
          properties:
            model: {type: string}
            pooled: {type: boolean}
            every: {type: integer, minimum: 1}
  odebench:
    type: [object, "null"]
    default: null
    additionalProperties: false
    required: [file, conditions, contestants, pysindy_python]
    properties:
      file: {$ref: "#/$defs/path"}
      systems: {$ref: "#/$defs/splits"}
      conditions:
        type: object
        propertyNames: {$ref: "#/$defs/name"}
        additionalProperties:
          type: object
          additionalProperties: false
          required: [noise, dropped]
          properties:
            noise: {type: number, minimum: 0}
            dropped: {type: number, minimum: 0, exclusiveMaximum: 1}
      contestants: {type: array, minItems: 1, items: {enum: [srtool, pysindy]}}
      pysindy_python: {type: string}
  weather:
    type: [object, "null"]
    default: null
    additionalProperties: false
    required: [file, columns, searches, tested, season, folds]
    properties:
      file: {$ref: "#/$defs/path"}
      columns:
        type: object
        additionalProperties: false
        required: [time, temperature, humidity]
        properties:
          time: {type: string}
          temperature: {type: string}
          humidity: {type: string}
      searches:
        type: object
        additionalProperties: false
        required: [guided, evolution]
        properties:
          guided: {type: object}
          evolution: {type: object}
      tested:
        type: array
        uniqueItems: true
        items: {enum: [guided, evolution]}
      season:
        type: array
        minItems: 1
        uniqueItems: true
        items: {type: integer, minimum: 1, maximum: 12}
      folds: {type: integer, minimum: 2}
  families:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      required: [label, interpretable]
      properties:
        label: {type: string}
        interpretable: {type: boolean}
  models:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [family, adapter]
      properties:
        family: {type: string}
        adapter: {type: string, pattern: "^[a-z][a-z0-9_]*$"}
        settings: {type: object, default: {}}
        splits: {$ref: "#/$defs/splits"}
        threads: {type: integer, minimum: 1, default: 1}
        gpu: {type: boolean, default: false}
        minutes_per_fit: {type: integer, minimum: 1, default: 1}
        seconds_per_fit: {type: number, minimum: 0, default: 0.5}
        env: {$ref: "#/$defs/name"}
      if: {required: [adapter], properties: {adapter: {const: scikit_learn}}}
      then:
        properties:
          settings:
            required: [estimator]
            properties:
              estimator:
                description: It is a class's path, such as sklearn.linear_model.Ridge.
                type: string
                pattern: '^\w+(\.\w+)+$'
