kind: entity
name: product
indexes: [[shelf, sku]]
---
kind: job
name: export-products
title: Write the products to CSV files, a shelf each, and join those
trigger: {type: job}
actions:
  - name: heading
    type: create_file
    filename: part-0.csv
    content: "sku,name,price\n"
  - name: each-shelf
    type: loop
    source: {body: shelves}
    actions:
      - name: products
        type: retrieve_records
        entity: product
        criteria: {shelf: "{{ loopElement }}"}
        order: sku
      - name: part
        type: create_file
        filename: "part-{{ loopIndex + 1 }}.csv"
        content: |-
          {% for product in runData.get('products').records -%}
          {{ [product.data.sku, product.data.name, product.data.price] | csv }}
          {% endfor %}
  - name: join
    type: merge_files
    criteria: {name: {starts_with: "/batches/{{ batch.id }}/part-"}}
    filename: /exports/products.csv
    expires_days: 7
