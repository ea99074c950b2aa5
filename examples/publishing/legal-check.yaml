kind: operation
name: content.publish
description: The CMS asks before it publishes an article
---
kind: job
name: legal-check
title: Refuse what lacks a licence, and have a lawyer read what names people
trigger: {type: operation, name: content.publish, when: before}
actions:
  - name: judge
    type: condition
    branches:
      - criteria: {licence: {exists: false}}
        actions:
          - {name: refuse, type: verdict, status: rejected, reason: The article has no licence}
      - criteria: {names_people: true}
        actions:
          - {name: lawyer, type: approval, message: "May we publish {{ event.getData().title }}?"}
