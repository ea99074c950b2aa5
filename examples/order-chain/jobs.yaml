kind: site_data
key: warehouse-url
value_from_env: OUTSIDE_URL
secret: false
---
kind: job
name: take-order
title: Hand a paid order to the warehouse
trigger: {type: event, event_type: shop.order.paid}
actions:
  - name: hand-over
    type: trigger_job
    job: pack-order
    data:
      order: "{{ event.getData().id }}"
      parcels: "{{ event.getData().lines | length }}"
---
kind: job
name: pack-order
title: Ask the warehouse to pack
trigger: {type: job}
actions:
  - name: ask-warehouse
    type: http_request
    method: POST
    url: "{{ siteData.get('warehouse-url') }}/packing-lists"
    json:
      order: "{{ event.getData().order }}"
      parcels: "{{ event.getData().parcels }}"
      asked_by: "{{ event.getSourceHook().name }}"
