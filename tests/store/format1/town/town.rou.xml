<routes>
    <flow id="east" from="left0A0" to="B0right0" begin="0" end="180" period="9"/>
    <flow id="west" from="right0B0" to="A0bottom0" begin="0" end="180" period="14"/>
    <flow id="south" from="top0A0" to="A0bottom0" begin="0" end="180" period="11"/>
    <flow id="north" from="bottom1B0" to="B0top1" begin="0" end="180" period="13"/>
</routes>
