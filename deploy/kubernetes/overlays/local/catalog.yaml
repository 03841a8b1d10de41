items:
  - {id: 1, name: Rename card, kind: consumable}
  - {id: 2, name: Crowd favourite, kind: badge}

rewards:
  registration:
    items: [{item_id: 1}]
  like:
    more_than: 10
    items: [{item_id: 2}]

rename_card: 1
