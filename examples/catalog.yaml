# The catalog of docs/recipes.md.
items:
  - {id: 1, name: Rename card, kind: consumable}
  - {id: 10, name: Gem, kind: consumable}
  - {id: 12, name: Golden ticket, kind: consumable, stock: 2, skus: [com.example.ticket]}
  - id: 101
    name: 500 gems
    kind: bundle
    skus: [com.example.gems500, gems_500]
    contains: [{item_id: 10, quantity: 500}]
rewards:
  registration:
    items: [{item_id: 1}]
