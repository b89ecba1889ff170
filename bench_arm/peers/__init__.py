"""What Lobula is measured against, each set up as a careful user would."""
