# Bluesky's Jetstream. A delete names no thread, so `feed` lets the post be found by its id.
# The time is the relay's: a post's own createdAt is whatever its client says.

(.did // error("not a Jetstream record: it has no `did`")) as $author
| .time_us as $time
| .commit
| select(.collection == "app.bsky.feed.post")
| "at://\($author)/\(.collection)/\(.rkey)" as $post
| {feed: "bluesky", turn_id: $post, timestamp: $time}
  + if .operation == "delete" then {action: "delete"}
    else
      {
        action: (if .operation == "update" then "edit" else "post" end),
        dialogue_id: (.record.reply.root.uri // $post),
        reply_to: .record.reply.parent.uri,
        speaker: $author,
        text: (.record.text // "")
      }
    end
