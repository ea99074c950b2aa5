kind: entity
name: person
unique: [email]
schema:
  type: object
  required: [email]
  properties:
    email: {type: string}
    name: {type: string}
    groups: {type: array, items: {type: string}}
---
kind: job
name: sign-up
title: Find or create the person who sent the form, and add their groups
trigger: {type: web, path: sign-up, auth: none}
synchronous: true
actions:
  - name: find
    type: retrieve_records
    entity: person
    criteria: {email: "{{ event.getData().email | required | trim | lower }}"}
  - name: known
    type: condition
    branches:
      - expression: runData.get('find').records
        actions:
          - name: merge-groups
            type: update_record
            source: {action: find, index: 0}
            data:
              # A field is replaced whole, so the old groups are written again.
              groups: >-
                {{ (runData.get('find').record.data.groups | as_list + event.getData().groups | as_list)
                   | unique | list }}
    else:
      - name: create
        type: create_record
        entity: person
        data:
          email: "{{ event.getData().email | trim | lower }}"
          name: "{{ event.getData().name | default('') }}"
          groups: "{{ event.getData().groups | as_list }}"
  - name: thank
    type: http_response
    body: Thank you for signing up.
