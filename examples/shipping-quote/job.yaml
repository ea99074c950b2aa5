kind: site_data
key: shipping-cents-per-kg
value: {DE: 490, NO: 1250}
---
kind: job
name: shipping-quote
title: Answer a price inside the request
synchronous: true
trigger: {type: web, path: "quotes/{country}"}
actions:
  - name: do-we-ship-there
    type: condition
    branches:
      - expression: event.getRequest().params.country not in siteData.get('shipping-cents-per-kg')
        actions:
          - name: refuse
            type: http_response
            status: 404
            json: {error: "We do not ship to {{ event.getRequest().params.country }}"}
            stop: true
  - name: describe
    type: render_template
    template_file: quotes/summary.txt
  - name: answer
    type: http_response
    json:
      cents: "{{ event.getData().kg * siteData.get('shipping-cents-per-kg')[event.getRequest().params.country] }}"
      summary: "{{ runData.get('describe').content | trim }}"
