SELECT row, expected_gain, p_better FROM shipped JOIN results USING (key) WHERE NOT overruled
